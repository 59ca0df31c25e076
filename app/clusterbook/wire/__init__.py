"""TensorFlow's messages: their schema, strict reading, canonical bytes and each task's share. Pure."""
