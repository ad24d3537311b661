//! `top`: the loop, and the keys.

mod board;
mod screen;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};

use crate::arguments::duration;
use crate::interrupt;
use crate::target::{Databases, Selected, open};
use board::{Board, View};

/// Show a live table of a snapshot's series and its writer's health
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap top quotes --pattern 'ES%'")]
pub struct Top {
    #[command(flatten)]
    selected: Selected,
    /// How often to refresh
    #[arg(long, value_parser = duration, default_value = "500ms", value_name = "DURATION")]
    every: Duration,
}

impl Top {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, selection) = self.selected.resolve(databases)?;
        let board = Board::new(open(&place, None)?, selection)?;
        ensure!(
            std::io::stdout().is_terminal(),
            "top needs a terminal; `ticksnap watch` and `ticksnap follow` write to anything"
        );
        let result = show(&mut ratatui::try_init()?, board, self.every);
        ratatui::restore();
        result
    }
}

fn show(terminal: &mut DefaultTerminal, mut board: Board, every: Duration) -> Result<()> {
    let (mut view, mut refreshed, mut is_stale) = (View::default(), Instant::now(), true);
    while !interrupt::is_requested() {
        if refreshed.elapsed() >= every {
            board.refresh();
            (refreshed, is_stale) = (Instant::now(), true);
        }
        if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| screen::draw(frame, &board, &mut view))?;
        }
        if event::poll(every.saturating_sub(refreshed.elapsed()).min(Duration::from_millis(200)))? {
            is_stale = true;
            if event::read()?.as_key_press_event().is_some_and(|key| !press(key, &mut view)) {
                break;
            }
        }
    }
    Ok(())
}

/// Whether to go on.
fn press(key: KeyEvent, view: &mut View) -> bool {
    match (key.code, view.is_typing) {
        (KeyCode::Char('c'), _) if key.modifiers == KeyModifiers::CONTROL => return false,
        (KeyCode::Char(character), true) => view.filter.push(character),
        (KeyCode::Backspace, true) => _ = view.filter.pop(),
        (KeyCode::Enter, true) => view.is_typing = false,
        (KeyCode::Esc, _) => (view.filter, view.is_typing) = (String::new(), false),
        (KeyCode::Char('q'), _) => return false,
        (KeyCode::Char('/'), _) => view.is_typing = true,
        (KeyCode::Char('s'), _) => view.order = view.order.next(),
        (KeyCode::Char('r'), _) => view.is_reversed ^= true,
        (KeyCode::Right | KeyCode::Char('f'), _) => view.field += 1,
        (KeyCode::Left, _) => view.field -= 1,
        (KeyCode::Down, _) => view.scroll += 1,
        (KeyCode::Up, _) => view.scroll = view.scroll.saturating_sub(1),
        (KeyCode::PageDown, _) => view.scroll += view.page,
        (KeyCode::PageUp, _) => view.scroll = view.scroll.saturating_sub(view.page),
        (KeyCode::Home, _) => view.scroll = 0,
        _ => {}
    }
    true
}
