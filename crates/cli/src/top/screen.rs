//! Drawing `top`.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table};
use ticksnap::{CutSeries, Status};
use ticksnap_table::{Decoder, TextColumn, printable};

use super::board::{Board, Order, View, newest};
use crate::commands::health::writer_state;
use crate::console::{age, count};
use crate::target::warning;

pub fn draw(frame: &mut Frame, board: &Board, view: &mut View) {
    let [head, body, foot] =
        Layout::vertical([Constraint::Length(3), Constraint::Fill(1), Constraint::Length(1)])
            .areas(frame.area());
    view.page = usize::from(body.height.saturating_sub(1));
    let (rows, total) = board.page(view);
    frame.render_widget(ratatui::text::Text::from(health(board)), head);
    match columns(board, view, &rows) {
        Ok(columns) => frame.render_widget(table(columns, body.width), body),
        Err(error) => frame.render_widget(printable(&error.to_string()).into_owned().red(), body),
    }
    let filter = if view.is_typing || !view.filter.is_empty() {
        format!("/{}{}  ", printable(&view.filter), if view.is_typing { "▏" } else { "" })
    } else {
        String::new()
    };
    let shown = format!(
        "{}-{} of {}  ",
        (view.scroll + 1).min(total),
        view.scroll + rows.len(),
        count(total as u64)
    );
    frame.render_widget(
        Line::from(vec![
            filter.yellow(),
            shown.into(),
            "s sort  r reverse  / filter  ←→ field  ↑↓ scroll  q quit".dim(),
        ]),
        foot,
    );
}

fn health(board: &Board) -> Vec<Line<'static>> {
    let (facts, place) = (&board.facts, board.reader.place());
    let ago = |time: Option<i64>| {
        time.map_or("never".into(), |time| format!("{} ago", age(Status::since(time))))
    };
    let writer = format!("writer {}", writer_state(&facts.status, facts.writer_alive))
        .fg(if facts.writer_alive { Color::Green } else { Color::Red });
    let name = printable(&format!("{}::{}", place.database().name(), place.name())).into_owned();
    let first = Line::from(vec![
        name.bold(),
        "   ".into(),
        writer,
        format!("   {} ticks/s   {} series", count(facts.rate()), count(facts.series)).into(),
    ]);
    let trouble = board
        .problem
        .clone()
        .or(facts.status.checkpoint_error().map(|error| error.to_string()))
        .or(warning(&facts.status).map(Into::into));
    let times = format!(
        "last write {}   heartbeat {}   checkpoint {}",
        ago(facts.status.last_write),
        ago(facts.status.heartbeat),
        ago(facts.status.checkpoint)
    );
    vec![
        first,
        times.dim().into(),
        printable(&trouble.unwrap_or_default()).into_owned().red().into(),
    ]
}

/// A heading, and then a cell for each row.
type Column = Vec<Line<'static>>;

fn columns(board: &Board, view: &View, rows: &[CutSeries]) -> anyhow::Result<Vec<Column>> {
    let heading = |name: &str, order| {
        let descends =
            (order != Some(Order::Symbol) && order != Some(Order::Age)) != view.is_reversed;
        format!(
            "{}{}",
            printable(name),
            if order != Some(view.order) {
                ""
            } else if descends {
                "▼"
            } else {
                "▲"
            }
        )
    };
    let column = |heading: String, is_numeric: bool, cell: &dyn Fn(usize) -> Span<'static>| {
        let lines =
            [Line::from(heading)].into_iter().chain((0..rows.len()).map(|row| cell(row).into()));
        lines.map(|line| if is_numeric { line.right_aligned() } else { line }).collect()
    };
    let batch = Decoder::new(board.reader.schema())
        .batch(rows.iter().map(|series| (series.symbol(), newest(series))))?;
    let texts = TextColumn::all(&batch)?;
    let mut columns: Vec<Column> = vec![
        column(heading("SYMBOL", Some(Order::Symbol)), false, &|row| texts[0].display(row).bold()),
        column(heading("TICKS/S", Some(Order::Rate)), true, &|row| {
            format!("{:.1}", board.rate(&rows[row])).into()
        }),
        column(heading("AGE", Some(Order::Age)), true, &|row| {
            age(Status::since(newest(&rows[row]).time)).into()
        }),
    ];
    let (chosen, group_by) = (board.field(view), &board.reader.spec().group_by);
    if let Some(field) = chosen.filter(|_| board.reader.spec().num_ticks > 1) {
        columns.push(column(heading(&format!("last {}", field.name), None), false, &|row| {
            sparkline(&board.history(&rows[row], field))
        }));
    }
    // On a narrow screen, the fields that matter most are those that fit.
    let mut fields: Vec<_> = board.reader.schema().fields().iter().zip(&texts[1..]).collect();
    fields.sort_by_key(|(field, _)| (!group_by.contains(&field.name), Some(*field) != chosen));
    for (field, text) in fields {
        let order = (Some(field) == chosen).then_some(Order::Field);
        columns.push(column(heading(&field.name, order), text.is_numeric(), &|row| {
            text.display(row).into()
        }));
    }
    Ok(columns)
}

/// A column that does not fit is left out whole, since a price with its end cut off is a wrong one.
fn table(columns: Vec<Column>, screen_width: u16) -> Table<'static> {
    const GAP: usize = 2;
    let widths = columns.iter().map(|column| column.iter().map(Line::width).max().unwrap_or(0));
    let mut used = 0;
    let fitting = widths.take_while(|width| {
        used += width + GAP;
        used <= usize::from(screen_width) + GAP
    });
    let widths: Vec<u16> = fitting.map(|width| width as u16).collect();
    let row =
        |index: usize| Row::new(columns[..widths.len()].iter().map(|column| column[index].clone()));
    Table::new((1..columns[0].len()).map(row), widths.clone())
        .header(row(0).style(Style::new().reversed()))
        .column_spacing(GAP as u16)
}

fn sparkline(values: &[Option<f64>]) -> Span<'static> {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let known = || values.iter().flatten().copied();
    let (low, high) =
        known().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let bar = |value: f64| {
        BARS[if high > low { ((value - low) / (high - low) * 7.0).round() as usize % 8 } else { 3 }]
    };
    let color = if known().next_back() < known().next() { Color::Red } else { Color::Green };
    values.iter().map(|value| value.map_or(' ', bar)).collect::<String>().fg(color)
}
