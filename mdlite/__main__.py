from mdlite.cli import main

main()
