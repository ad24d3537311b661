/* ticksnap for C99. This file is generated from crates/c/src.
 *
 * A function that can fail returns a ticksnap_status. Below zero is an error, which
 * ticksnap_last_error describes; a null or wrong argument is one too. A pointer that is not null
 * must be valid, and what a call writes to must not overlap its other arguments. Readers and
 * series may be shared by threads; any other handle serves one thread at a time. Times are
 * nanoseconds since the epoch, UTC. */

#ifndef TICKSNAP_H
#define TICKSNAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/**
 * What an event is.
 */
typedef enum ticksnap_event_kind {
  /**
   * `cut` is the whole state, and replaces what came before.
   */
  TICKSNAP_EVENT_CUT,
  /**
   * `row` is a new tick.
   */
  TICKSNAP_EVENT_TICK,
  /**
   * The series of `row`'s symbol and `group_by` fields was emptied.
   */
  TICKSNAP_EVENT_CLEARED,
  /**
   * The writer has reset dedup.
   */
  TICKSNAP_EVENT_DEDUP_RESET,
  /**
   * `missed` changes were missed. A cut follows.
   */
  TICKSNAP_EVENT_LAPPED,
  /**
   * The snapshot was replaced or removed. A cut follows once it exists.
   */
  TICKSNAP_EVENT_RESET,
} ticksnap_event_kind;

/**
 * A private copy of many series.
 */
typedef struct ticksnap_cut ticksnap_cut;

/**
 * Delivers each change once, in order, through restarts and replacements.
 */
typedef struct ticksnap_follower ticksnap_follower;

/**
 * Reads a snapshot.
 */
typedef struct ticksnap_reader ticksnap_reader;

/**
 * One series, looked up once. It is empty until its first tick, and may outlive its reader.
 */
typedef struct ticksnap_series ticksnap_series;

/**
 * Appends to a snapshot.
 */
typedef struct ticksnap_writer ticksnap_writer;

/**
 * One of the `TICKSNAP_` codes.
 */
typedef int32_t ticksnap_status;

/**
 * UTF-8 that need not end with a NUL. `ticksnap_text_of` makes one from a string.
 */
typedef struct ticksnap_text {
  /**
   * The first byte.
   */
  const char *data;
  /**
   * How many there are.
   */
  size_t len;
} ticksnap_text;

/**
 * A string that ends with a NUL, or null.
 */
typedef const char *ticksnap_string;

/**
 * Which series are read. All zeros, like a null pointer to one, selects everything.
 */
typedef struct ticksnap_selection {
  /**
   * Only these bare symbols, unless it is null.
   */
  const struct ticksnap_text *symbols;
  /**
   * How many there are.
   */
  size_t symbol_count;
  /**
   * Only symbols that this covers whole, unless it is null: `%` is any run and `_` one character.
   */
  ticksnap_string pattern;
  /**
   * Only the last so many ticks of each series, unless it is 0.
   */
  size_t last;
} ticksnap_selection;

/**
 * All zeros, like a null pointer to one, gives a cut and then every tick.
 */
typedef struct ticksnap_follower_options {
  /**
   * Begins after this cursor instead, unless it is null.
   */
  ticksnap_string cursor;
  /**
   * Begins with the next tick instead.
   */
  bool new_only;
  /**
   * Gives only the newest tick of each series that has changed, and is never lapped.
   */
  bool conflate;
  /**
   * Never sleeps in a wait, for the lowest latency at the cost of a core.
   */
  bool spin;
} ticksnap_follower_options;

/**
 * What a tick has besides its record.
 */
typedef struct ticksnap_stamp {
  /**
   * `TICK_TIME`.
   */
  int64_t time;
  /**
   * Its place in its series, from 1.
   */
  uint64_t number;
} ticksnap_stamp;

/**
 * A tick that ticksnap holds for the caller.
 */
typedef struct ticksnap_row {
  /**
   * Its bare symbol.
   */
  struct ticksnap_text symbol;
  /**
   * Its time and its number.
   */
  struct ticksnap_stamp stamp;
  /**
   * The caller's struct, aligned to eight bytes.
   */
  const void *record;
} ticksnap_row;

/**
 * What it points to belongs to the follower, and is valid until its next wait.
 */
typedef struct ticksnap_event {
  /**
   * Says which of the others is set.
   */
  enum ticksnap_event_kind kind;
  /**
   * A tick, or a series that was cleared.
   */
  struct ticksnap_row row;
  /**
   * The whole state.
   */
  const struct ticksnap_cut *cut;
  /**
   * How many changes were missed.
   */
  uint64_t missed;
} ticksnap_event;

/**
 * The address of a snapshot. Each string may be null, for its default.
 */
typedef struct ticksnap_snapshot {
  /**
   * The default is `VALUE`.
   */
  ticksnap_string name;
  /**
   * The default is `CEP_SNAPSHOT`.
   */
  ticksnap_string database;
  /**
   * The path of `locator.yaml`. By default it is looked for in the usual places.
   */
  ticksnap_string locator;
  /**
   * Whether it is in this process's memory rather than in a file.
   */
  bool in_memory;
} ticksnap_snapshot;

/**
 * A member of the caller's struct. `TICKSNAP_FIELD` makes one.
 */
typedef struct ticksnap_field {
  /**
   * The name of the field.
   */
  ticksnap_string name;
  /**
   * Such as `f64` or `string[8]`. With a `?` at the end it is nullable, and one byte follows it
   * in the struct: 0 for null.
   */
  ticksnap_string type_name;
  /**
   * Its `offsetof`.
   */
  size_t offset;
  /**
   * Its `sizeof`, with or without that byte.
   */
  size_t size;
} ticksnap_field;

/**
 * The caller's struct, which is checked against the file by names, types and offsets.
 * `TICKSNAP_RECORD_TYPE` makes one, and `ticksnap info NAME --format c` prints all it needs.
 */
typedef struct ticksnap_record_type {
  /**
   * Its members, in order.
   */
  const struct ticksnap_field *fields;
  /**
   * How many there are.
   */
  size_t field_count;
  /**
   * Its `sizeof`.
   */
  size_t size;
} ticksnap_record_type;

/**
 * The health of a feed. A time is 0 if there has been no such event.
 */
typedef struct ticksnap_health {
  /**
   * The last heartbeat.
   */
  int64_t heartbeat;
  /**
   * The last write, to within a tenth of a second.
   */
  int64_t last_write;
  /**
   * When the last good checkpoint was begun.
   */
  int64_t checkpoint;
  /**
   * Writes a second.
   */
  uint64_t rate;
  /**
   * The feed reports a gap.
   */
  bool gap;
  /**
   * The last writer closed cleanly.
   */
  bool closed;
  /**
   * The ticks come from a checkpoint.
   */
  bool restored;
  /**
   * The snapshot was replaced or removed.
   */
  bool superseded;
  /**
   * The last checkpoint failed.
   */
  bool checkpoint_failed;
} ticksnap_health;

/**
 * The options of docs/options.md. Zero or null takes the stored value, or else the default.
 */
typedef struct ticksnap_writer_options {
  /**
   * Ticks kept per series.
   */
  uint64_t num_ticks;
  /**
   * Names of fields, separated by commas.
   */
  ticksnap_string group_by;
  /**
   * Spare versions per series.
   */
  uint64_t reread_prevention_level;
  /**
   * A size hint.
   */
  uint64_t expected_symbols_per_time_series;
  /**
   * A size hint.
   */
  uint64_t expected_groups_per_symbol;
  /**
   * Names of fields, separated by commas.
   */
  ticksnap_string dedup_field;
  /**
   * `last` or `first`.
   */
  ticksnap_string dedup_ties;
  /**
   * How far a follower may lag.
   */
  uint64_t journal_ticks;
  /**
   * How much a power cut may cost.
   */
  uint64_t checkpoint_interval_ms;
  /**
   * How long to stand by for another writer to go, in nanoseconds. Below zero is for ever.
   */
  int64_t wait;
  /**
   * Above zero starts empty, and below zero appends. Zero empties memory and appends to a file.
   */
  int32_t remove_snapshot_upon_start;
  /**
   * Lets a snapshot in memory outlive its writer.
   */
  bool keep_snapshot_after_query;
  /**
   * Lets other threads open writers of their own, for other series.
   */
  bool allow_concurrent_writers;
} ticksnap_writer_options;

/**
 * A writer's handle to a series. It needs no freeing, and is good until the snapshot is reset.
 */
typedef struct ticksnap_series_id {
  /**
   * For ticksnap alone.
   */
  uint64_t incarnation;
  /**
   * For ticksnap alone.
   */
  uint32_t id;
} ticksnap_series_id;

/**
 * It was done.
 */
#define TICKSNAP_OK 0

/**
 * There is no tick, or no event. The caller's record then holds nothing of meaning.
 */
#define TICKSNAP_EMPTY 1

/**
 * Dedup dropped the tick.
 */
#define TICKSNAP_DROPPED 2

/**
 * An argument, an option or the locator cannot be used.
 */
#define TICKSNAP_INVALID -1

/**
 * There is no such snapshot.
 */
#define TICKSNAP_NOT_FOUND -2

/**
 * The struct or an option is not what the snapshot has.
 */
#define TICKSNAP_MISMATCH -3

/**
 * The snapshot or the series has another writer.
 */
#define TICKSNAP_BUSY -4

/**
 * The snapshot was replaced: reopen it, or make the handle again.
 */
#define TICKSNAP_SUPERSEDED -5

/**
 * The writer was too fast for this read.
 */
#define TICKSNAP_OUTRUN -6

/**
 * A file is damaged, is not a snapshot, or is of a newer format.
 */
#define TICKSNAP_DAMAGED -7

/**
 * The file system failed, or is not one that can be used.
 */
#define TICKSNAP_IO -8

/**
 * The writer was inherited through fork.
 */
#define TICKSNAP_FORKED -9

/**
 * A fault in ticksnap itself.
 */
#define TICKSNAP_PANIC -10

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Starts a follower, which may outlive its reader. `selection` and `options` may be null.
 */
ticksnap_status ticksnap_reader_follow(const struct ticksnap_reader *reader,
                                       const struct ticksnap_selection *selection,
                                       const struct ticksnap_follower_options *options,
                                       struct ticksnap_follower **follower);

/**
 * Gives the next event, or `TICKSNAP_EMPTY` after `wait` nanoseconds. Below zero is for ever.
 * Once the snapshot has been replaced by one with other fields, it gives only `TICKSNAP_MISMATCH`.
 */
ticksnap_status ticksnap_follower_wait(struct ticksnap_follower *follower,
                                       int64_t wait,
                                       struct ticksnap_event *event);

/**
 * How far it has delivered, as text to save. It is valid until the next call of this function.
 */
const char *ticksnap_follower_cursor(struct ticksnap_follower *follower);

/**
 * Frees a follower. Null is ignored.
 */
void ticksnap_follower_free(struct ticksnap_follower *follower);

/**
 * Opens a snapshot, waiting up to `wait` nanoseconds for it to be created. Below zero is for ever.
 */
ticksnap_status ticksnap_reader_open(const struct ticksnap_snapshot *snapshot,
                                     const struct ticksnap_record_type *record_type,
                                     int64_t wait,
                                     struct ticksnap_reader **reader);

/**
 * After `TICKSNAP_SUPERSEDED`, moves to whatever now has the snapshot's name. No other thread may
 * be using the reader, and its series must be looked up again.
 */
ticksnap_status ticksnap_reader_reopen(struct ticksnap_reader *reader);

/**
 * Frees a reader. Null is ignored.
 */
void ticksnap_reader_free(struct ticksnap_reader *reader);

/**
 * Copies the newest tick of a symbol, in a snapshot without groups. `stamp` may be null.
 */
ticksnap_status ticksnap_latest(const struct ticksnap_reader *reader,
                                struct ticksnap_text symbol,
                                struct ticksnap_stamp *stamp,
                                void *record,
                                size_t size);

/**
 * Looks a series up. In a grouped snapshot `group` is a record whose `group_by` fields are set;
 * otherwise it is null.
 */
ticksnap_status ticksnap_reader_series(const struct ticksnap_reader *reader,
                                       struct ticksnap_text symbol,
                                       const void *group,
                                       struct ticksnap_series **series);

/**
 * Copies the newest tick of a series. `stamp` may be null.
 */
ticksnap_status ticksnap_series_latest(const struct ticksnap_series *series,
                                       struct ticksnap_stamp *stamp,
                                       void *record,
                                       size_t size);

/**
 * Copies up to `capacity` of the last ticks, oldest first, into arrays of that many, and sets
 * `count`. `stamps` may be null. `size` is that of one record.
 */
ticksnap_status ticksnap_series_last_n(const struct ticksnap_series *series,
                                       size_t capacity,
                                       struct ticksnap_stamp *stamps,
                                       void *records,
                                       size_t size,
                                       size_t *count);

/**
 * Frees a series. Null is ignored.
 */
void ticksnap_series_free(struct ticksnap_series *series);

/**
 * Copies the selected series as they were at one moment or, with `scan`, each as of its own.
 */
ticksnap_status ticksnap_reader_cut(const struct ticksnap_reader *reader,
                                    const struct ticksnap_selection *selection,
                                    bool scan,
                                    struct ticksnap_cut **cut);

/**
 * Copies the newest tick of each group of a symbol, in order of first appearance. Each record can
 * name its group to `ticksnap_reader_series`.
 */
ticksnap_status ticksnap_reader_groups(const struct ticksnap_reader *reader,
                                       struct ticksnap_text symbol,
                                       struct ticksnap_cut **cut);

/**
 * How many rows a cut has. Null has none.
 */
size_t ticksnap_cut_count(const struct ticksnap_cut *cut);

/**
 * Its rows, valid for as long as it is: series in order of first appearance, ticks oldest first.
 */
const struct ticksnap_row *ticksnap_cut_rows(const struct ticksnap_cut *cut);

/**
 * Frees a cut. Null is ignored.
 */
void ticksnap_cut_free(struct ticksnap_cut *cut);

/**
 * Gives the health of the feed, without a system call.
 */
ticksnap_status ticksnap_reader_status(const struct ticksnap_reader *reader,
                                       struct ticksnap_health *health);

/**
 * Asks the kernel whether a writer has the snapshot open.
 */
ticksnap_status ticksnap_reader_writer_alive(const struct ticksnap_reader *reader, bool *alive);

/**
 * The message of this thread's last error. It is valid until the thread's next one.
 */
const char *ticksnap_last_error(void);

/**
 * The time now.
 */
int64_t ticksnap_now(void);

/**
 * Opens a snapshot for writing, creating or restoring it if need be. `options` may be null.
 */
ticksnap_status ticksnap_writer_open(const struct ticksnap_snapshot *snapshot,
                                     const struct ticksnap_record_type *record_type,
                                     const struct ticksnap_writer_options *options,
                                     struct ticksnap_writer **writer);

/**
 * Makes a last checkpoint and frees the writer, even if that fails. Null is ignored.
 */
ticksnap_status ticksnap_writer_close(struct ticksnap_writer *writer);

/**
 * Appends a tick to the series of `symbol` and of the record's group. `size` is the struct's.
 */
ticksnap_status ticksnap_write(struct ticksnap_writer *writer,
                               struct ticksnap_text symbol,
                               int64_t time,
                               const void *record,
                               size_t size);

/**
 * Appends a tick to a series that was looked up before.
 */
ticksnap_status ticksnap_write_to(struct ticksnap_writer *writer,
                                  struct ticksnap_series_id series,
                                  int64_t time,
                                  const void *record,
                                  size_t size);

/**
 * Appends a copy of the newest tick, as `change` leaves it. `change` must not use the writer.
 */
ticksnap_status ticksnap_update(struct ticksnap_writer *writer,
                                struct ticksnap_series_id series,
                                int64_t time,
                                void (*change)(void *record, void *context),
                                void *context);

/**
 * Looks a series up, and adds it if it is new. In a grouped snapshot `group` is a record whose
 * `group_by` fields are set; otherwise it is null.
 */
ticksnap_status ticksnap_writer_series(struct ticksnap_writer *writer,
                                       struct ticksnap_text symbol,
                                       const void *group,
                                       struct ticksnap_series_id *series);

/**
 * Empties every series of a symbol.
 */
ticksnap_status ticksnap_writer_clear(struct ticksnap_writer *writer, struct ticksnap_text symbol);

/**
 * Empties the whole snapshot, durably.
 */
ticksnap_status ticksnap_writer_reset(struct ticksnap_writer *writer);

/**
 * Lets the next tick of every series through dedup.
 */
ticksnap_status ticksnap_writer_reset_dedup(struct ticksnap_writer *writer);

/**
 * Tells readers that the feed is alive. Having done so, it fails if the last checkpoint did.
 */
ticksnap_status ticksnap_writer_heartbeat(struct ticksnap_writer *writer);

/**
 * Tells readers that the feed has a gap, or that it is live.
 */
ticksnap_status ticksnap_writer_set_status(struct ticksnap_writer *writer, bool gap);

/**
 * Returns once everything written so far would survive a power cut.
 */
ticksnap_status ticksnap_writer_sync(struct ticksnap_writer *writer);

/**
 * Deletes a snapshot for good.
 */
ticksnap_status ticksnap_remove(const struct ticksnap_snapshot *snapshot);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKSNAP_H */

#ifndef TICKSNAP_H_MACROS
#define TICKSNAP_H_MACROS
/* A ticksnap_field for a member of a struct, under the member's name. */
#define TICKSNAP_FIELD(record, member, type) {#member, type, offsetof(record, member), sizeof(((record *)0)->member)}
/* A ticksnap_record_type for a struct and an array of its fields. */
#define TICKSNAP_RECORD_TYPE(record, fields) {fields, sizeof(fields) / sizeof((fields)[0]), sizeof(record)}

/* A string that ends with a NUL, as a ticksnap_text. */
static inline ticksnap_text ticksnap_text_of(const char *string) {
  ticksnap_text text;
  text.data = string;
  text.len = string ? strlen(string) : 0;
  return text;
}
#endif
