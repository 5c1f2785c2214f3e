from alisp_py.cli import main

main()
