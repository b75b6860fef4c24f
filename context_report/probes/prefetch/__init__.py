"""`--prefetch`: downloads the packages that hooks and servers name, so that they can run with no network."""
