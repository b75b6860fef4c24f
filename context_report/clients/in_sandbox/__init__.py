"""What runs beside the client, inside the sandbox. It may use only the standard library and the gateway."""
