/* One round of the Rust benchmarks' loops, through ticksnap.h. It prints nanoseconds per call.
 *
 *   interface LOCATOR write|read handle|name < SYMBOLS
 */
#include <stdio.h>
#include <stdlib.h>
#include <ticksnap.h>

enum { MOST_SYMBOLS = 10000, CALLS = 10000000 };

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

static char texts[MOST_SYMBOLS][32];
static ticksnap_text symbols[MOST_SYMBOLS];
static ticksnap_series_id ids[MOST_SYMBOLS];
static ticksnap_series *handles[MOST_SYMBOLS];

static void check(ticksnap_status status) {
  if (status != TICKSNAP_OK) {
    fprintf(stderr, "status %d: %s\n", status, ticksnap_last_error());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  const ticksnap_snapshot snapshot = {.name = "c", .locator = argv[1]};
  const bool writes = argv[2][0] == 'w', by_handle = argv[3][0] == 'h';
  quote tick = {189.5, 189.52, 100, 300, 0, 1};
  ticksnap_writer *writer;
  ticksnap_reader *reader;
  ticksnap_stamp stamp = {0, 0};
  size_t count = 0;

  check(ticksnap_writer_open(&snapshot, &type, NULL, &writer));
  check(ticksnap_reader_open(&snapshot, &type, 0, &reader));
  for (; count < MOST_SYMBOLS && scanf("%31s", texts[count]) == 1; count++) {
    symbols[count] = ticksnap_text_of(texts[count]);
    check(ticksnap_write(writer, symbols[count], 0, &tick, sizeof tick));
    check(ticksnap_writer_series(writer, symbols[count], NULL, &ids[count]));
    check(ticksnap_reader_series(reader, symbols[count], NULL, &handles[count]));
  }

  const int64_t start = ticksnap_now();
  for (size_t pass = 0; pass < CALLS / count; pass++) {
    for (size_t index = 0; index < count; index++) {
      if (writes) {
        check(by_handle ? ticksnap_write_to(writer, ids[index], (int64_t)pass, &tick, sizeof tick)
                        : ticksnap_write(writer, symbols[index], (int64_t)pass, &tick, sizeof tick));
      } else {
        check(by_handle ? ticksnap_series_latest(handles[index], &stamp, &tick, sizeof tick)
                        : ticksnap_latest(reader, symbols[index], &stamp, &tick, sizeof tick));
        if (tick.ask_size != 300) return 1;
      }
    }
  }
  printf("%f", (double)(ticksnap_now() - start) / CALLS);
  return ticksnap_writer_close(writer);
}
