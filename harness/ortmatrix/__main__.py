from ortmatrix.cli import main

main()
