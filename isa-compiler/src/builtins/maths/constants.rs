//! Real constants, to twice the precision of a double.

use std::f64::consts;

use super::number::Constant;

pub const PI: Constant = Constant(consts::PI, 1.2246467991473532e-16);
pub const INVERSE_PI: Constant = Constant(consts::FRAC_1_PI, -1.9678676675182486e-17);
pub const LN_2: Constant = Constant(consts::LN_2, 2.3190468138462996e-17);
pub const LN_10: Constant = Constant(consts::LN_10, -2.1707562233822494e-16);
pub const LOG2_E: Constant = Constant(consts::LOG2_E, 2.0355273740931033e-17);
pub const LOG2_10: Constant = Constant(consts::LOG2_10, 1.661617516973592e-16);
pub const LOG10_2: Constant = Constant(consts::LOG10_2, -2.8037281277851704e-18);
pub const LOG10_E: Constant = Constant(consts::LOG10_E, 1.098319650216765e-17);
pub const TWO_THIRDS_LOG2_E: Constant = Constant(0.9617966939259756, 5.0577616648125907e-17);
