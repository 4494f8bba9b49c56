from mrclab.cli.main import main

main()
