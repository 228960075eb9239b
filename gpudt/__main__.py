from gpudt.cli import main

main()
