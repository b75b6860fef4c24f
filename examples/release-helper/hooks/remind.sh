#!/bin/sh
echo "Releases are cut from main. Every change that a user would notice needs a line in the release notes."
