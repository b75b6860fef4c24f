#!/bin/sh
# The diff is the input. Exit 0 approves it, and exit 1 rejects it.
[ "$(grep -c '^+++ ')" = 1 ]
