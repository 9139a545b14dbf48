from hyperntm_job.cli import main

main()
