from context_report.cli import main

raise SystemExit(main())
