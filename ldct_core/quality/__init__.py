"""Image quality as CT physicists judge it."""
