"""`dreamcheck hook`: what the agent is told during a session.

The client waits for every hook. So when nothing has changed, a hook answers from a cache and imports only the standard
library, without `pathlib`: that is why paths here are strings. A background worker fills the cache.
"""
