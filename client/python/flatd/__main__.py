from flatd.commands.main import main

main()
