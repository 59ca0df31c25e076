"""Talks to a Clusterbook server. It needs only httpx, and loads the message schema when it is used."""
