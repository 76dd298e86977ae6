//! The local time.

use std::time::SystemTime;

pub struct Time {
    calendar: libc::tm,
    milliseconds: u32,
}

impl Time {
    pub fn now() -> Self {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let seconds = elapsed.as_secs() as libc::time_t;
        // SAFETY: zeros are a valid `tm`. The call reads one variable of ours and writes the other.
        let calendar = unsafe {
            let mut calendar: libc::tm = std::mem::zeroed();
            #[cfg(unix)]
            libc::localtime_r(&seconds, &mut calendar);
            #[cfg(windows)]
            libc::localtime_s(&mut calendar, &seconds);
            calendar
        };
        Self {
            calendar,
            milliseconds: elapsed.subsec_millis(),
        }
    }

    fn of_day(&self) -> String {
        let time = &self.calendar;
        format!("{:02}:{:02}:{:02}", time.tm_hour, time.tm_min, time.tm_sec)
    }

    /// Such as `2026/12/31 22:55:57.341`.
    pub fn in_numbers(&self) -> String {
        let date = &self.calendar;
        let (year, month, day) = (date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
        format!(
            "{year}/{month:02}/{day:02} {}.{:03}",
            self.of_day(),
            self.milliseconds
        )
    }

    /// Such as `Thu Dec 31 22:55:51 2026`.
    pub fn in_words(&self) -> String {
        let date = &self.calendar;
        let weekday = &"SunMonTueWedThuFriSat"[3 * date.tm_wday as usize..][..3];
        let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * date.tm_mon as usize..][..3];
        format!(
            "{weekday} {month} {:2} {} {}",
            date.tm_mday,
            self.of_day(),
            date.tm_year + 1900
        )
    }
}
