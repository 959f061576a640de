"""The network detector: frozen, pretrained filters under a small head that is learned."""
