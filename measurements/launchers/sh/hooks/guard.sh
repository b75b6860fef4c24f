# Refuse a forced push.
if grep -Eq '"command": ?"git push( [^"]*)? (-f|--force)[ "]'; then
  echo "Use --force-with-lease." >&2
  exit 2
fi
