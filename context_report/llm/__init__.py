"""Access to language models: the providers, the judge, and the gateway between a client and its model."""
