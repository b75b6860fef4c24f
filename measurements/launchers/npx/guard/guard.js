#!/usr/bin/env node
// Refuse a forced push.
if (/"command": ?"git push( [^"]*)? (-f|--force)[ "]/.test(require("fs").readFileSync(0, "utf8"))) {
  console.error("Use --force-with-lease.");
  process.exit(2);
}
