from wherenext.cli import main

main()
