// ticksnap for C++17: owners of the handles of ticksnap.h, which describes each operation.
// An error is thrown as ticksnap::Error.

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ticksnap.h"

namespace ticksnap {

struct Error : std::runtime_error {
  explicit Error(ticksnap_status status) : std::runtime_error(ticksnap_last_error()), status(status) {}
  ticksnap_status status;
};

// A record, with its time and its number.
template <class Record>
struct Stamped : ticksnap_stamp {
  Record record;
};

// A tick in a cut or in an event. It is valid for as long as they are.
template <class Record>
struct Row {
  explicit Row(const ticksnap_row &row) : row_(row) {}
  std::string_view symbol() const { return {row_.symbol.data, row_.symbol.len}; }
  const ticksnap_stamp &stamp() const { return row_.stamp; }
  const Record &record() const { return *static_cast<const Record *>(row_.record); }

 private:
  ticksnap_row row_;
};

namespace detail {

// Whether the status is TICKSNAP_OK, rather than TICKSNAP_EMPTY or TICKSNAP_DROPPED.
inline bool check(ticksnap_status status) {
  if (status < 0) throw Error(status);
  return status == TICKSNAP_OK;
}

inline ticksnap_text text(std::string_view view) { return {view.empty() ? "" : view.data(), view.size()}; }

template <auto Free>
struct Deleter {
  template <class T>
  void operator()(T *handle) const { Free(handle); }
};

template <class T, auto Free>
struct Handle : std::unique_ptr<T, Deleter<Free>> {
  // Calls a function whose last parameter receives the handle.
  template <class Open, class... Arguments>
  explicit Handle(Open open, Arguments... arguments) {
    T *handle = nullptr;
    check(open(arguments..., &handle));
    this->reset(handle);
  }
};

// Record::fields() returns an array of ticksnap_field.
template <class Record>
const ticksnap_record_type *record_type() {
  static_assert(std::is_trivially_copyable_v<Record> && std::is_standard_layout_v<Record> && alignof(Record) <= 8);
  static const auto fields = Record::fields();
  static const ticksnap_record_type type{fields.data(), fields.size(), sizeof(Record)};
  return &type;
}

}  // namespace detail

// The rows of a cut, for a range-based for.
template <class Record>
class Rows {
 public:
  struct Iterator {
    Row<Record> operator*() const { return Row<Record>(*row); }
    Iterator &operator++() { return ++row, *this; }
    bool operator!=(const Iterator &other) const { return row != other.row; }
    const ticksnap_row *row;
  };

  explicit Rows(const ticksnap_cut *cut) : cut_(cut) {}
  size_t size() const { return ticksnap_cut_count(cut_); }
  Iterator begin() const { return {ticksnap_cut_rows(cut_)}; }
  Iterator end() const { return {ticksnap_cut_rows(cut_) + size()}; }

 private:
  const ticksnap_cut *cut_;
};

template <class Record>
class Cut : detail::Handle<ticksnap_cut, ticksnap_cut_free>, public Rows<Record> {
 public:
  Cut(const ticksnap_reader *reader, const ticksnap_selection &selection, bool scan)
      : Handle(ticksnap_reader_cut, reader, &selection, scan), Rows<Record>(get()) {}
  Cut(const ticksnap_reader *reader, std::string_view symbol)
      : Handle(ticksnap_reader_groups, reader, detail::text(symbol)), Rows<Record>(get()) {}
};

template <class Record>
class Series {
 public:
  Series(const ticksnap_reader *reader, std::string_view symbol, const Record *group)
      : series_(ticksnap_reader_series, reader, detail::text(symbol), group) {}

  std::optional<Stamped<Record>> latest() const {
    Stamped<Record> tick;
    if (!detail::check(ticksnap_series_latest(series_.get(), &tick, &tick.record, sizeof(Record)))) return {};
    return tick;
  }

  std::vector<Stamped<Record>> last_n(size_t count) const {
    std::vector<ticksnap_stamp> stamps(count);
    std::vector<Record> records(count);
    detail::check(ticksnap_series_last_n(series_.get(), count, stamps.data(), records.data(), sizeof(Record), &count));
    std::vector<Stamped<Record>> ticks;
    for (size_t index = 0; index < count; index++) ticks.push_back({stamps[index], records[index]});
    return ticks;
  }

 private:
  detail::Handle<ticksnap_series, ticksnap_series_free> series_;
};

// It is valid until its follower's next wait.
template <class Record>
struct Event : ticksnap_event {
  Row<Record> tick() const { return Row<Record>(row); }
  Rows<Record> rows() const { return Rows<Record>(cut); }
};

template <class Record>
class Follower {
 public:
  Follower(const ticksnap_reader *reader, const ticksnap_selection &selection, const ticksnap_follower_options &options)
      : follower_(ticksnap_reader_follow, reader, &selection, &options) {}

  std::optional<Event<Record>> wait(std::chrono::nanoseconds timeout) {
    Event<Record> event;
    if (!detail::check(ticksnap_follower_wait(follower_.get(), timeout.count(), &event))) return {};
    return event;
  }

  std::optional<Event<Record>> poll() { return wait({}); }
  std::string cursor() { return ticksnap_follower_cursor(follower_.get()); }

 private:
  detail::Handle<ticksnap_follower, ticksnap_follower_free> follower_;
};

template <class Record>
class Reader {
 public:
  explicit Reader(const ticksnap_snapshot &snapshot, std::chrono::nanoseconds wait = {})
      : reader_(ticksnap_reader_open, &snapshot, detail::record_type<Record>(), wait.count()) {}

  std::optional<Stamped<Record>> latest(std::string_view symbol) const {
    Stamped<Record> tick;
    if (!detail::check(ticksnap_latest(get(), detail::text(symbol), &tick, &tick.record, sizeof(Record)))) return {};
    return tick;
  }

  Series<Record> series(std::string_view symbol) const { return {get(), symbol, nullptr}; }
  Series<Record> series_in(std::string_view symbol, const Record &group) const { return {get(), symbol, &group}; }
  Cut<Record> groups(std::string_view symbol) const { return {get(), symbol}; }
  Cut<Record> cut(const ticksnap_selection &selection = {}) const { return {get(), selection, false}; }
  Cut<Record> scan(const ticksnap_selection &selection = {}) const { return {get(), selection, true}; }
  void reopen() { detail::check(ticksnap_reader_reopen(reader_.get())); }

  Follower<Record> follow(const ticksnap_follower_options &options = {}, const ticksnap_selection &selection = {}) const {
    return {get(), selection, options};
  }

  ticksnap_health status() const {
    ticksnap_health health;
    detail::check(ticksnap_reader_status(get(), &health));
    return health;
  }

  bool writer_alive() const {
    bool alive;
    detail::check(ticksnap_reader_writer_alive(get(), &alive));
    return alive;
  }

 private:
  const ticksnap_reader *get() const { return reader_.get(); }
  detail::Handle<ticksnap_reader, ticksnap_reader_free> reader_;
};

// A write returns false if dedup dropped the tick. The destructor closes, but only close() can report a failure.
template <class Record>
class Writer {
 public:
  explicit Writer(const ticksnap_snapshot &snapshot, const ticksnap_writer_options &options = {})
      : writer_(ticksnap_writer_open, &snapshot, detail::record_type<Record>(), &options) {}

  bool write(std::string_view symbol, int64_t time, const Record &record) {
    return detail::check(ticksnap_write(writer_.get(), detail::text(symbol), time, &record, sizeof record));
  }

  bool write_to(ticksnap_series_id series, int64_t time, const Record &record) {
    return detail::check(ticksnap_write_to(writer_.get(), series, time, &record, sizeof record));
  }

  // `change` takes a Record &, and must not throw.
  template <class Change>
  bool update(ticksnap_series_id series, int64_t time, Change change) {
    auto call = [](void *record, void *context) noexcept { (*static_cast<Change *>(context))(*static_cast<Record *>(record)); };
    return detail::check(ticksnap_update(writer_.get(), series, time, call, &change));
  }

  ticksnap_series_id series(std::string_view symbol) { return find(symbol, nullptr); }
  ticksnap_series_id series_in(std::string_view symbol, const Record &group) { return find(symbol, &group); }
  void clear(std::string_view symbol) { detail::check(ticksnap_writer_clear(writer_.get(), detail::text(symbol))); }
  void reset() { detail::check(ticksnap_writer_reset(writer_.get())); }
  void reset_dedup() { detail::check(ticksnap_writer_reset_dedup(writer_.get())); }
  void heartbeat() { detail::check(ticksnap_writer_heartbeat(writer_.get())); }
  void set_gap(bool gap) { detail::check(ticksnap_writer_set_status(writer_.get(), gap)); }
  void sync() { detail::check(ticksnap_writer_sync(writer_.get())); }
  void close() { detail::check(ticksnap_writer_close(writer_.release())); }

 private:
  ticksnap_series_id find(std::string_view symbol, const Record *group) {
    ticksnap_series_id series;
    detail::check(ticksnap_writer_series(writer_.get(), detail::text(symbol), group, &series));
    return series;
  }

  detail::Handle<ticksnap_writer, ticksnap_writer_close> writer_;
};

}  // namespace ticksnap
