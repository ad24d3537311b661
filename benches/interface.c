/* One round of an operation through ticksnap.h. It prints nanoseconds per tick.
 *
 *   interface LOCATOR OPERATION handle|name < SYMBOLS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ticksnap.h>

enum { MOST_SYMBOLS = 10000, DEPTH = 10, NANOSECONDS = 50000000 };

typedef struct {
  double bid, ask;
  uint64_t bid_size, ask_size, sequence, flags;
} quote;

static const ticksnap_field fields[] = {
    TICKSNAP_FIELD(quote, bid, "f64"),      TICKSNAP_FIELD(quote, ask, "f64"),
    TICKSNAP_FIELD(quote, bid_size, "u64"), TICKSNAP_FIELD(quote, ask_size, "u64"),
    TICKSNAP_FIELD(quote, sequence, "u64"), TICKSNAP_FIELD(quote, flags, "u64"),
};
static const ticksnap_record_type type = TICKSNAP_RECORD_TYPE(quote, fields);

static char texts[MOST_SYMBOLS][8];
static ticksnap_text symbols[MOST_SYMBOLS];
static ticksnap_series_id ids[MOST_SYMBOLS];
static ticksnap_series *handles[MOST_SYMBOLS];
static size_t count;
static ticksnap_writer *writer;
static ticksnap_reader *reader;
static ticksnap_follower *follower;
static quote tick = {189.5, 189.52, 100, 300, 0, 0};

static void check(bool holds) {
  if (!holds) {
    fprintf(stderr, "a call failed, or gave the wrong tick: %s\n", ticksnap_last_error());
    exit(1);
  }
}

#define OK(call) check((call) == TICKSNAP_OK)
#define EACH_SYMBOL for (size_t at = 0, end = count; at < end; at++)

static void write_by_handle(void) { EACH_SYMBOL OK(ticksnap_write_to(writer, ids[at], 1, &tick, sizeof tick)); }

static void write_by_name(void) { EACH_SYMBOL OK(ticksnap_write(writer, symbols[at], 1, &tick, sizeof tick)); }

static void read_by_handle(void) {
  ticksnap_stamp stamp;
  EACH_SYMBOL check(!ticksnap_series_latest(handles[at], &stamp, &tick, sizeof tick) && tick.ask_size == 300);
}

static void read_by_name(void) {
  ticksnap_stamp stamp;
  EACH_SYMBOL check(!ticksnap_latest(reader, symbols[at], &stamp, &tick, sizeof tick) && tick.ask_size == 300);
}

static void set_bid(void *record, void *bid) { ((quote *)record)->bid = *(double *)bid; }

static void update(void) { EACH_SYMBOL OK(ticksnap_update(writer, ids[at], 1, set_bid, &tick.bid)); }

static void last_n(void) {
  quote ticks[DEPTH];
  size_t found;
  EACH_SYMBOL check(!ticksnap_series_last_n(handles[at], DEPTH, NULL, ticks, sizeof tick, &found) && found == DEPTH);
}

static void count_and_free(ticksnap_cut *cut, size_t expected) {
  check(ticksnap_cut_count(cut) == expected);
  ticksnap_cut_free(cut);
}

static void groups(void) {
  ticksnap_cut *cut;
  EACH_SYMBOL {
    OK(ticksnap_reader_groups(reader, symbols[at], &cut));
    count_and_free(cut, DEPTH);
  }
}

static void copy_all(bool is_scan) {
  ticksnap_cut *cut;
  OK(ticksnap_reader_cut(reader, NULL, is_scan, &cut));
  count_and_free(cut, count);
}

static void cut(void) { copy_all(false); }

static void scan(void) { copy_all(true); }

static void follow(void) {
  ticksnap_event event;
  EACH_SYMBOL check(!ticksnap_follower_wait(follower, 0, &event) && event.kind == TICKSNAP_EVENT_TICK);
}

typedef struct {
  const char *name;
  void (*by_handle)(void), (*by_name)(void);
  const char *snapshot;
  ticksnap_writer_options options;
} operation;

static const operation operations[] = {
    {"write", write_by_handle, write_by_name, "plain", {0}},
    {"read", read_by_handle, read_by_name, "plain", {0}},
    {"update", update, NULL, "plain", {0}},
    {"cut", cut, NULL, "plain", {0}},
    {"scan", scan, NULL, "plain", {0}},
    {"follow", follow, NULL, "plain", {0}},
    {"last N", last_n, NULL, "deep", {.num_ticks = DEPTH}},
    {"groups", groups, NULL, "grouped", {.group_by = "flags"}},
    {NULL, NULL, NULL, NULL, {0}},
};

int main(int argc, char **argv) {
  const operation *chosen = operations;
  while (argc == 4 && chosen->name && strcmp(chosen->name, argv[2])) chosen++;
  if (argc != 4 || !chosen->name) return 2;
  void (*const pass)(void) = strcmp(argv[3], "name") ? chosen->by_handle : chosen->by_name;
  const ticksnap_snapshot snapshot = {.name = chosen->snapshot, .locator = argv[1]};
  const ticksnap_follower_options new_only = {.new_only = true};
  const uint64_t ticks_each = strcmp(chosen->snapshot, "plain") ? DEPTH : 1;

  OK(ticksnap_writer_open(&snapshot, &type, &chosen->options, &writer));
  OK(ticksnap_reader_open(&snapshot, &type, 0, &reader));
  for (; count < MOST_SYMBOLS && scanf("%7s", texts[count]) == 1; count++) {
    symbols[count] = ticksnap_text_of(texts[count]);
    for (tick.flags = 0; tick.flags < ticks_each; tick.flags++) OK(ticksnap_write(writer, symbols[count], 0, &tick, sizeof tick));
    tick.flags = 0;
    OK(ticksnap_writer_series(writer, symbols[count], &tick, &ids[count]));
    OK(ticksnap_reader_series(reader, symbols[count], &tick, &handles[count]));
  }
  OK(ticksnap_reader_follow(reader, NULL, &new_only, &follower));

  int64_t spent = 0, ticks = 0;
  while (spent < NANOSECONDS) {
    if (pass == follow) write_by_handle();
    const int64_t start = ticksnap_now();
    pass();
    spent += ticksnap_now() - start;
    ticks += (int64_t)(count * ticks_each);
  }
  printf("%f", (double)spent / (double)ticks);
  return ticksnap_writer_close(writer);
}
