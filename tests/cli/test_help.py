import argparse
import re

from context_report.cli.arguments import parser


def test_help_lists_every_command_once_under_who_uses_it():
    top = parser()
    commands = next(action for action in top._actions if isinstance(action, argparse._SubParsersAction)).choices
    listing = top.format_help().partition("commands for authors:")[2]
    assert sorted(re.findall(r"^  ([a-z-]+) +\S", listing, re.MULTILINE)) == sorted(commands)
