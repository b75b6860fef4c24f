#!/bin/sh
if grep -q '\.env"'; then
  echo "That file holds secrets." >&2
  exit 1
fi
