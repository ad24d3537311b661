# Where ticksnap keeps each database. Programs find this file by --locator, $TICKSNAP_LOCATOR,
# ./locator.yaml or /etc/ticksnap/locator.yaml, in that order. See docs/locator.md.
#
# Relative paths start at this file's folder. ~ and ${VARIABLE} expand.
databases:
  # Used when no database is named.
  CEP_SNAPSHOT:
    SAVE_SNAPSHOT_DIR: snapshots/default

  # For a feed: live files on tmpfs, where no disk can stall a write, and checkpoints on a disk.
  MARKET:
    SAVE_SNAPSHOT_DIR: /dev/shm/ticksnap/market
    CHECKPOINT_DIR: snapshots/market   # or `none`, if a reboot may empty the database
    # readers: traders                 # a Unix group that may read; by default only the owner can
