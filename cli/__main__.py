from mrclab.cli.start import main

main()
