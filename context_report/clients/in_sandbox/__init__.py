"""Code that runs beside the client in the sandbox. It may import only the standard library and the gateway."""
