from hotpool.cli import main

main(prog_name="hotpool")
