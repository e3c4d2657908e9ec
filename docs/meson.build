executable('reference', 'reference.c', dependencies: daemon)
