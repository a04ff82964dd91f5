from regate.cli import main

main()
