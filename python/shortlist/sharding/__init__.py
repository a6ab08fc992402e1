"""An index too large for one machine, as shards on a ``dask.distributed`` cluster.

Workers read the rows, and write each shard as an ordinary index file on storage that they share.
An open shard is a Dask future, so the scheduler sends each search to the worker that holds it, and
opens it on another if that one dies. Only queries and their results pass through the client.
"""

from shortlist.sharding._index import ShardedIndex

__all__ = ["ShardedIndex"]
