from zerops_label.cli import main

main()
