//! The terminal, borrowed: another screen and keys without Enter. It is given back on every way out.
//!
//! Keys are read here and not by crossterm, whose reader spins for ever once the terminal has hung up. The
//! terminal still turns Ctrl-C into SIGINT itself, so that stopping a run never depends on the view.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::time::Duration;

use parking_lot::Mutex;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::layout::Size;
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use rustix::termios::{tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr};

/// The user's settings, while the terminal is borrowed.
static BORROWED: Mutex<Option<Termios>> = Mutex::new(None);

pub struct Screen {
    /// Dropping it would only show the cursor, and panic if the terminal is gone.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
}

/// Whether a person is there: a real terminal on both sides, with this process in its foreground.
pub fn is_attended() -> bool {
    let can_draw = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
    let has_size = tcgetwinsize(io::stdout()).is_ok_and(|size| size.ws_col > 0 && size.ws_row > 0);
    // SAFETY: it takes nothing and cannot fail.
    let own_group = unsafe { libc::getpgrp() };
    let is_foreground = tcgetpgrp(io::stdin()).is_ok_and(|group| group.as_raw_pid() == own_group);
    can_draw && has_size && io::stdout().is_terminal() && is_foreground
}

/// Waits for `stop` to be written to or closed.
pub fn stops_within(stop: &io::PipeReader, wait: Duration) -> bool {
    poll(
        &mut [PollFd::new(stop, PollFlags::IN)],
        Timespec::try_from(wait).ok().as_ref(),
    ) == Ok(1)
}

/// Waits until it is time for another look. False if nobody reads the output any more, as after `| head`.
pub fn is_still_read() -> bool {
    std::thread::sleep(super::LOOK_EVERY);
    let stdout = io::stdout();
    let mut output = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut output, Some(&Timespec::default())).is_err()
        || !output[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

impl Screen {
    pub fn borrow() -> io::Result<Self> {
        static ON_PANIC: Once = Once::new();
        ON_PANIC.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let screen = Self {
            terminal: ManuallyDrop::new(Terminal::new(backend)?),
        };
        let mut modes = tcgetattr(io::stdin())?;
        *BORROWED.lock() = Some(modes.clone());
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.input_modes -= InputModes::IXON;
        (
            modes.special_codes[SpecialCodeIndex::VMIN],
            modes.special_codes[SpecialCodeIndex::VTIME],
        ) = (1, 0);
        // These two would leave the terminal as it is now.
        modes.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
        modes.special_codes[SpecialCodeIndex::VQUIT] = libc::_POSIX_VDISABLE;
        tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))?;
        Ok(screen)
    }

    /// False once a panic in any thread has given the terminal back.
    pub fn is_borrowed(&self) -> bool {
        BORROWED.lock().is_some()
    }

    pub fn size(&self) -> io::Result<Size> {
        self.terminal.size()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    /// What is typed within `wait`. None if `stop` stirs or the terminal hangs up.
    pub fn typed(&self, wait: Duration, stop: &io::PipeReader) -> io::Result<Option<String>> {
        let stdin = io::stdin();
        let mut bytes = [0; 1024];
        let mut sources = [
            PollFd::new(&stdin, PollFlags::IN),
            PollFd::new(stop, PollFlags::IN),
        ];
        let polled = poll(&mut sources, Timespec::try_from(wait).ok().as_ref());
        let read = polled.and_then(|_| match sources[0].revents().is_empty() {
            true => Err(Errno::AGAIN),
            false => rustix::io::read(&stdin, &mut bytes),
        });
        match read {
            _ if !sources[1].revents().is_empty() => Ok(None),
            Ok(0) | Err(Errno::IO) => Ok(None),
            Ok(length) => Ok(Some(String::from_utf8_lossy(&bytes[..length]).into_owned())),
            Err(Errno::INTR | Errno::AGAIN) => Ok(Some(String::new())),
            Err(error) => Err(error.into()),
        }
    }

    /// Does what Ctrl-Z does. None if the process then goes on in the background.
    pub fn suspend(self) -> io::Result<Option<Self>> {
        drop(self);
        kill_current_process_group(Signal::TSTP)?;
        // Another thread may be the one to take the signal, a moment from now.
        std::thread::sleep(Duration::from_millis(100));
        is_attended().then(Self::borrow).transpose()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// Errors mean that the terminal is gone, and then there is nothing to restore.
fn give_back() {
    let Some(modes) = BORROWED.lock().take() else {
        return;
    };
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
}
