"""python -m flatd: flatctl's measure and watch, for a PC that has Python and nothing else.

The daemon says which options there are and whether a file is whole, and it words each result. So
no option table, reader or report is repeated here.
"""
