//! The columns of each kind of DBN record. Their places and sizes come from Databento's own structs.

use std::mem::offset_of;

use dbn::{
    BboMsg, BidAskPair, CbboMsg, Cmbp1Msg, ConsolidatedBidAskPair, ImbalanceMsg, InstrumentDefMsg,
    MboMsg, Mbp1Msg, Mbp10Msg, OhlcvMsg, RecordHeader, StatMsg, StatusMsg, TradeMsg, rtype,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Unsigned,
    Signed,
    /// Its highest value means that there is none.
    OptionalUnsigned,
    OptionalSigned,
    /// In billionths.
    Price,
    Time,
    /// One character, or several that end with a zero.
    Text,
}

pub(super) struct Column {
    pub name: String,
    pub kind: Kind,
    pub offset: usize,
    pub size: usize,
}

pub(super) struct Layout {
    pub size: usize,
    pub columns: Vec<Column>,
}

fn size_of_field<R, F>(_: fn(&R) -> &F) -> usize {
    size_of::<F>()
}

macro_rules! columns {
    ($record:ty: $($kind:ident $($field:ident)+),+) => {
        vec![$($(Column {
            name: stringify!($field).into(),
            kind: Kind::$kind,
            offset: offset_of!($record, $field),
            size: size_of_field(|record: &$record| &record.$field),
        }),+),+]
    };
}

/// The columns of `count` levels of a book, which begin at `offset`.
fn levels<Level>(offset: usize, count: usize, columns: fn() -> Vec<Column>) -> Vec<Column> {
    let level = |level: usize| {
        columns().into_iter().map(move |column| Column {
            name: format!("{}_{level:02}", column.name),
            offset: offset + level * size_of::<Level>() + column.offset,
            ..column
        })
    };
    (0..count).flat_map(level).collect()
}

fn book(offset: usize, count: usize) -> Vec<Column> {
    levels::<BidAskPair>(
        offset,
        count,
        || columns!(BidAskPair: Price bid_px ask_px, OptionalUnsigned bid_sz ask_sz, Unsigned bid_ct ask_ct),
    )
}

fn consolidated_book(offset: usize) -> Vec<Column> {
    levels::<ConsolidatedBidAskPair>(
        offset,
        1,
        || columns!(ConsolidatedBidAskPair: Price bid_px ask_px, OptionalUnsigned bid_sz ask_sz, Unsigned bid_pb ask_pb),
    )
}

macro_rules! layout {
    ($record:ty: $($columns:tt)+) => {
        Layout { size: size_of::<$record>(), columns: columns!($record: $($columns)+) }
    };
}

macro_rules! trade {
    ($record:ty) => {
        layout!($record: Time ts_recv, Text action side, Unsigned depth, Price price,
            OptionalUnsigned size, Unsigned flags, Signed ts_in_delta, Unsigned sequence)
    };
}

impl Layout {
    /// `None` for a kind of record that holds no market data.
    pub fn of(kind: u8) -> Option<Self> {
        let mut layout = match kind {
            rtype::MBP_0 => trade!(TradeMsg),
            rtype::MBP_1 => trade!(Mbp1Msg).and(book(offset_of!(Mbp1Msg, levels), 1)),
            rtype::MBP_10 => trade!(Mbp10Msg).and(book(offset_of!(Mbp10Msg, levels), 10)),
            rtype::MBO => layout!(MboMsg: Time ts_recv, Text action side, Price price,
                OptionalUnsigned size, Unsigned channel_id order_id flags, Signed ts_in_delta,
                Unsigned sequence),
            rtype::BBO_1S | rtype::BBO_1M => layout!(BboMsg: Time ts_recv, Text side, Price price,
                OptionalUnsigned size, Unsigned flags sequence)
            .and(book(offset_of!(BboMsg, levels), 1)),
            rtype::CMBP_1 | rtype::TCBBO => layout!(Cmbp1Msg: Time ts_recv, Text action side,
                Price price, OptionalUnsigned size, Unsigned flags, Signed ts_in_delta)
            .and(consolidated_book(offset_of!(Cmbp1Msg, levels))),
            rtype::CBBO_1S | rtype::CBBO_1M => layout!(CbboMsg: Time ts_recv, Text side,
                Price price, OptionalUnsigned size, Unsigned flags)
            .and(consolidated_book(offset_of!(CbboMsg, levels))),
            // The first is what files of version 1 have for bars of any length.
            0x11 | rtype::OHLCV_1S..=rtype::OHLCV_EOD => {
                layout!(OhlcvMsg: Price open high low close, Unsigned volume)
            }
            rtype::STATUS => layout!(StatusMsg: Time ts_recv, Unsigned action reason trading_event,
                Text is_trading is_quoting is_short_sell_restricted),
            rtype::IMBALANCE => layout!(ImbalanceMsg: Time ts_recv, Price ref_price,
                Time auction_time, Price cont_book_clr_price auct_interest_clr_price
                ssr_filling_price ind_match_price upper_collar lower_collar,
                OptionalUnsigned paired_qty total_imbalance_qty market_imbalance_qty unpaired_qty,
                Text auction_type side, Unsigned auction_status freeze_status num_extensions,
                Text unpaired_side significant_imbalance),
            rtype::STATISTICS => layout!(StatMsg: Time ts_recv ts_ref, Price price,
                OptionalSigned quantity, Unsigned sequence, Signed ts_in_delta, Unsigned stat_type,
                OptionalUnsigned channel_id, Unsigned update_action stat_flags),
            rtype::INSTRUMENT_DEF => definition(),
            _ => return None,
        };
        let header =
            columns!(RecordHeader: Time ts_event, Unsigned rtype publisher_id instrument_id);
        let after_receipt = usize::from(layout.columns[0].name == "ts_recv");
        layout.columns.splice(after_receipt..after_receipt, header);
        Some(layout)
    }

    fn and(mut self, columns: Vec<Column>) -> Self {
        self.columns.extend(columns);
        self
    }
}

fn definition() -> Layout {
    layout!(InstrumentDefMsg: Time ts_recv,
        Text raw_symbol security_update_action instrument_class,
        Price min_price_increment display_factor,
        Time expiration activation,
        Price high_limit_price low_limit_price max_price_variation unit_of_measure_qty
            min_price_increment_amount price_ratio,
        OptionalSigned inst_attrib_value,
        Unsigned underlying_id raw_instrument_id,
        OptionalSigned market_depth_implied market_depth,
        OptionalUnsigned market_segment_id max_trade_vol,
        OptionalSigned min_lot_size min_lot_size_block min_lot_size_round_lot,
        OptionalUnsigned min_trade_vol,
        OptionalSigned contract_multiplier decay_quantity original_contract_size appl_id,
        OptionalUnsigned maturity_year decay_start_date channel_id,
        Text currency settl_currency secsubtype group exchange asset cfi security_type
            unit_of_measure underlying strike_price_currency,
        Price strike_price,
        Text match_algorithm,
        OptionalUnsigned main_fraction price_display_format sub_fraction underlying_product
            maturity_month maturity_day maturity_week,
        Text user_defined_instrument,
        OptionalSigned contract_multiplier_unit flow_schedule_type,
        OptionalUnsigned tick_rule,
        Unsigned leg_count leg_index leg_instrument_id,
        Text leg_raw_symbol leg_instrument_class leg_side,
        Price leg_price leg_delta,
        Signed leg_ratio_price_numerator leg_ratio_price_denominator leg_ratio_qty_numerator
            leg_ratio_qty_denominator,
        Unsigned leg_underlying_id)
}
