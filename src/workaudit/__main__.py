from workaudit.cli import main

main()
