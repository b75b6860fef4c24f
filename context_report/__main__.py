from context_report.cli import program

raise SystemExit(program())
