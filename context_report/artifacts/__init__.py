"""Reading a subject, once, into typed components, as one target would read it."""
