from upsert_guard.cli.main import main

main()
