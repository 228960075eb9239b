from gpudt.cli import program

program()
