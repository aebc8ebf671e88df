"""`ordering: key` in a running gate: while a key has an open quarantined record, its later records wait behind it.

The promise is that, for each key of a source partition, the valid topic is a prefix of the source's order, less the
discarded records. The only state is the quarantine and its ledger. These steps keep the promise:

1. The gate forwards a record only if it knows that its key has no open record. Otherwise it quarantines the record as
   `held`, in the same transaction as the rest of the batch (`stream.py`).
2. It knows every open record of its partitions. Those of an earlier owner were committed before the partition was
   assigned, so the gate waits for a reading of the quarantine that began after that, and that no open transaction cut
   short (`follower.py`). It remembers its own from their commit until such a reading has them too.
3. It takes a record for closed only once it has read the committed ledger entry. What that transaction delivered is
   in the valid topic by then, so a live record gets a later offset. A late reading only holds more than it must.
4. A record leaves the quarantine only if every earlier record of its key is closed, or comes before it in the same
   transaction (`quarantine/replay/key_order.py`). Replay, discard and the gate all use that code. They share the
   ledger's transactional id, so only the one that has read the latest ledger can commit, and none sends a record twice.
5. A command releases the held records that it finds. If it dies, or the gate holds one more just after it has looked,
   a held record ends up first in its key's queue. The partition's owner sees that, and releases it (`releaser.py`).
6. A busy key could gain held records as fast as they are released. So once the gate has released the backlog, it
   pauses a partition at the next record of such a key, until the rest have gone.

A record can still have been overtaken: before the setting was turned on, by a truncate, or in another partition. So a
release looks for later updates as every replay does. The checkpoints tell it in which partitions step 1 applies, so
that it does not take the records that the gate has yet to hold for delivered ones.

After a reset the gate reads records a second time. Such a record waits only for the open records before it. It holds
nothing if the ledger has closed it, and if it was released, the partition pauses in place of holding it again.
"""

from validator.ordering.keeper import OrderKeeper

__all__ = ["OrderKeeper"]
