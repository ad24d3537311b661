/* Every function of ticksnap.h, with right and wrong arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <ticksnap.h>

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, ticksnap_last_error()), exit(1)))
#define OK(call) EXPECT((call) == TICKSNAP_OK)
#define INVALID(call) EXPECT((call) == TICKSNAP_INVALID && *ticksnap_last_error())

typedef struct {
  int64_t sequence;
  double bid;
} tick;

static const ticksnap_field fields[] = {TICKSNAP_FIELD(tick, sequence, "i64"), TICKSNAP_FIELD(tick, bid, "f64")};
static const ticksnap_field retyped[] = {TICKSNAP_FIELD(tick, sequence, "u64"), TICKSNAP_FIELD(tick, bid, "f64")};
static const ticksnap_field nameless[] = {{NULL, "f64", 0, 8}};
static const ticksnap_field narrow[] = {TICKSNAP_FIELD(tick, bid, "f32")};
static const ticksnap_record_type type = TICKSNAP_RECORD_TYPE(tick, fields);
static const ticksnap_record_type other_type = TICKSNAP_RECORD_TYPE(tick, retyped);
static const ticksnap_record_type bad_type = TICKSNAP_RECORD_TYPE(tick, nameless);
static const ticksnap_record_type narrow_type = TICKSNAP_RECORD_TYPE(tick, narrow);
static const ticksnap_snapshot snapshot = {.name = "interface"};

static void next_sequence(void *record, void *step) { ((tick *)record)->sequence += *(int *)step; }

static ticksnap_event_kind next_kind(ticksnap_follower *follower) {
  ticksnap_event event;
  OK(ticksnap_follower_wait(follower, -1, &event));
  return event.kind;
}

/* Padding is never stored, and each group gives its newest tick. */
static void padded_groups(void) {
  typedef struct {
    char venue[4];
    double bid;
  } padded;
  static const ticksnap_field members[] = {TICKSNAP_FIELD(padded, venue, "string[4]"), TICKSNAP_FIELD(padded, bid, "f64")};
  const ticksnap_record_type padded_type = TICKSNAP_RECORD_TYPE(padded, members);
  const ticksnap_snapshot venues = {.name = "venues", .in_memory = true};
  const ticksnap_writer_options options = {.num_ticks = 2, .group_by = "venue"};
  const unsigned char zeros[7] = {0};
  ticksnap_writer *writer;
  ticksnap_reader *reader;
  ticksnap_cut *groups;
  padded record;

  OK(ticksnap_writer_open(&venues, &padded_type, &options, &writer));
  OK(ticksnap_reader_open(&venues, &padded_type, 0, &reader));
  for (int count = 0; count < 3; count++) {
    memset(&record, 0xaa, sizeof record);
    strcpy(record.venue, count % 2 ? "X" : "Y");
    record.bid = count;
    OK(ticksnap_write(writer, ticksnap_text_of("A"), 0, &record, sizeof record));
  }
  OK(ticksnap_reader_groups(reader, ticksnap_text_of("A"), &groups));
  EXPECT(ticksnap_cut_count(groups) == 2 && ((const padded *)ticksnap_cut_rows(groups)->record)->bid == 2);
  EXPECT(!memcmp((const char *)ticksnap_cut_rows(groups)->record + 1, zeros, sizeof zeros));
  ticksnap_cut_free(groups);
  ticksnap_reader_free(reader);
  OK(ticksnap_writer_close(writer));
}

int main(void) {
  const ticksnap_writer_options options = {.num_ticks = 3, .dedup_field = "sequence", .dedup_ties = "first"};
  const ticksnap_writer_options replace = {.remove_snapshot_upon_start = 1};
  const ticksnap_text symbol = ticksnap_text_of("A");
  const ticksnap_selection selection = {.symbols = &symbol, .symbol_count = 1, .last = 1};
  const ticksnap_series_id invented = {0, 0};
  ticksnap_writer *writer, *second;
  ticksnap_reader *reader;
  ticksnap_series *series;
  ticksnap_follower *follower;
  ticksnap_cut *cut;
  ticksnap_series_id id;
  ticksnap_stamp stamps[4];
  ticksnap_health health;
  ticksnap_event event;
  tick record = {1, 1.5}, records[4];
  size_t count;
  bool alive;
  int step = 2;

  EXPECT(ticksnap_reader_open(&snapshot, &type, 0, &reader) == TICKSNAP_NOT_FOUND && !reader);
  INVALID(ticksnap_writer_open(NULL, &type, NULL, &writer));
  INVALID(ticksnap_writer_open(&snapshot, NULL, NULL, &writer));
  INVALID(ticksnap_writer_open(&snapshot, &bad_type, NULL, &writer));
  INVALID(ticksnap_writer_open(&snapshot, &narrow_type, NULL, &writer));
  INVALID(ticksnap_writer_open(&snapshot, &type, NULL, NULL));
  OK(ticksnap_writer_open(&snapshot, &type, &options, &writer));
  EXPECT(ticksnap_writer_open(&snapshot, &type, NULL, &second) == TICKSNAP_BUSY);
  EXPECT(ticksnap_reader_open(&snapshot, &other_type, 0, &reader) == TICKSNAP_MISMATCH);
  EXPECT(strstr(ticksnap_last_error(), "\"sequence\""));
  OK(ticksnap_reader_open(&snapshot, &type, 0, &reader));
  OK(ticksnap_reader_series(reader, symbol, NULL, &series));
  OK(ticksnap_reader_follow(reader, NULL, NULL, &follower));
  EXPECT(ticksnap_series_latest(series, NULL, records, sizeof record) == TICKSNAP_EMPTY);

  OK(ticksnap_writer_series(writer, symbol, NULL, &id));
  INVALID(ticksnap_write(NULL, symbol, 0, &record, sizeof record));
  INVALID(ticksnap_write(writer, ticksnap_text_of(NULL), 0, &record, sizeof record));
  INVALID(ticksnap_write(writer, ticksnap_text_of("AB\xff" "CD"), 0, &record, sizeof record));
  INVALID(ticksnap_write(writer, symbol, 0, NULL, sizeof record));
  INVALID(ticksnap_write_to(writer, id, 0, &record, 8));
  INVALID(ticksnap_update(writer, id, 0, NULL, NULL));
  EXPECT(ticksnap_write_to(writer, invented, 0, &record, sizeof record) == TICKSNAP_SUPERSEDED);
  OK(ticksnap_write(writer, symbol, 10, &record, sizeof record));
  EXPECT(ticksnap_write_to(writer, id, 11, &record, sizeof record) == TICKSNAP_DROPPED);
  OK(ticksnap_update(writer, id, 12, next_sequence, &step));

  INVALID(ticksnap_latest(reader, symbol, NULL, NULL, sizeof record));
  INVALID(ticksnap_latest(reader, symbol, NULL, records, 8));
  INVALID(ticksnap_series_last_n(series, 4, NULL, records, 8, &count));
  INVALID(ticksnap_series_last_n(series, 4, NULL, NULL, sizeof record, &count));
  OK(ticksnap_latest(reader, symbol, stamps, records, sizeof record));
  EXPECT(records[0].sequence == 3 && records[0].bid == 1.5 && stamps[0].time == 12 && stamps[0].number == 2);
  OK(ticksnap_series_last_n(series, 4, stamps, records, sizeof record, &count));
  EXPECT(count == 2 && records[0].sequence == 1 && stamps[1].time == 12);
  OK(ticksnap_reader_cut(reader, &selection, true, &cut));
  EXPECT(ticksnap_cut_count(cut) == 1 && ticksnap_cut_rows(cut)->stamp.number == 2 && !ticksnap_cut_count(NULL));

  OK(ticksnap_writer_set_status(writer, true));
  OK(ticksnap_writer_heartbeat(writer));
  OK(ticksnap_writer_sync(writer));
  OK(ticksnap_reader_status(reader, &health));
  OK(ticksnap_reader_writer_alive(reader, &alive));
  EXPECT(alive && health.gap && !health.closed && health.heartbeat <= ticksnap_now());

  OK(ticksnap_writer_clear(writer, symbol));
  OK(ticksnap_writer_reset_dedup(writer));
  OK(ticksnap_writer_reset(writer));
  EXPECT(next_kind(follower) == TICKSNAP_EVENT_CUT && next_kind(follower) == TICKSNAP_EVENT_TICK);
  EXPECT(next_kind(follower) == TICKSNAP_EVENT_TICK && next_kind(follower) == TICKSNAP_EVENT_CLEARED);
  EXPECT(next_kind(follower) == TICKSNAP_EVENT_DEDUP_RESET && next_kind(follower) == TICKSNAP_EVENT_RESET);
  EXPECT(next_kind(follower) == TICKSNAP_EVENT_CUT && ticksnap_follower_wait(follower, 0, &event) == TICKSNAP_EMPTY);
  EXPECT(strlen(ticksnap_follower_cursor(follower)) > 16);
  EXPECT(ticksnap_series_latest(series, NULL, records, sizeof record) == TICKSNAP_SUPERSEDED);
  OK(ticksnap_reader_reopen(reader));
  OK(ticksnap_writer_close(writer));

  /* No record of another type ever reaches a caller. */
  OK(ticksnap_writer_open(&snapshot, &other_type, &replace, &writer));
  OK(ticksnap_write(writer, symbol, 0, &record, sizeof record));
  EXPECT(ticksnap_reader_reopen(reader) == TICKSNAP_MISMATCH && next_kind(follower) == TICKSNAP_EVENT_RESET);
  EXPECT(ticksnap_follower_wait(follower, -1, &event) == TICKSNAP_MISMATCH);
  OK(ticksnap_write(writer, symbol, 0, &record, sizeof record));
  EXPECT(ticksnap_follower_wait(follower, 0, &event) == TICKSNAP_MISMATCH);

  OK(ticksnap_writer_close(writer));
  OK(ticksnap_writer_close(NULL));
  OK(ticksnap_remove(&snapshot));
  ticksnap_cut_free(cut);
  ticksnap_follower_free(follower);
  ticksnap_series_free(series);
  ticksnap_reader_free(reader);
  padded_groups();
  puts("ok");
  return 0;
}
