use serde::{Deserialize, Serialize};

/// Turns log odds into a probability.
pub fn sigmoid(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Turns a probability into log odds, which stay finite at 0 and 1.
pub fn logit(probability: f32) -> f32 {
    let p = probability.clamp(1e-6, 1.0 - 1e-6);
    (p / (1.0 - p)).ln()
}

/// Platt scaling: a model's raw score as a probability.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Calibration {
    /// Log odds per unit of raw score.
    pub slope: f32,
    /// Log odds at a raw score of zero.
    pub offset: f32,
}

impl Calibration {
    /// For a score that already is log odds.
    pub const IDENTITY: Calibration = Calibration { slope: 1.0, offset: 0.0 };

    /// Fits to held-out `(score, truth)` pairs. It is drawn toward `prior`, so few pairs, or none, are safe.
    pub fn fit(pairs: &[(f32, bool)], prior: Calibration) -> Calibration {
        const PULL: f64 = 2.0;
        let start = [f64::from(prior.slope), f64::from(prior.offset)];
        let [mut slope, mut offset] = start;
        for _ in 0..200 {
            let mut gradient = [PULL * (slope - start[0]), PULL * (offset - start[1])];
            let (mut xx, mut x1, mut ones) = (PULL, 0.0, PULL);
            for &(score, truth) in pairs {
                let x = f64::from(score);
                let p = f64::from(sigmoid((slope * x + offset) as f32));
                let error = p - f64::from(truth);
                gradient = [gradient[0] + error * x, gradient[1] + error];
                let weight = p * (1.0 - p);
                (xx, x1, ones) = (xx + weight * x * x, x1 + weight * x, ones + weight);
            }
            let determinant = xx * ones - x1 * x1;
            let step = [ones * gradient[0] - x1 * gradient[1], xx * gradient[1] - x1 * gradient[0]];
            // Newton's method overshoots far from the optimum, so its steps are kept short.
            let scale = determinant.max(4.0 * step[0].hypot(step[1]));
            slope -= step[0] / scale;
            offset -= step[1] / scale;
        }
        Calibration { slope: slope as f32, offset: offset as f32 }
    }

    /// The log odds that `score` stands for.
    pub fn log_odds(&self, score: f32) -> f32 {
        self.slope * score + self.offset
    }

    /// The probability that `score` stands for.
    pub fn probability(&self, score: f32) -> f32 {
        sigmoid(self.log_odds(score))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_the_curve_that_made_the_pairs() {
        let truth = Calibration { slope: 3.0, offset: -1.0 };
        let mut rng = fastrand::Rng::with_seed(1);
        let scores: Vec<f32> = (0..20_000).map(|_| rng.f32() * 4.0 - 2.0).collect();
        let pairs: Vec<_> = scores.into_iter().map(|x| (x, rng.f32() < truth.probability(x))).collect();
        let fitted = Calibration::fit(&pairs, Calibration::IDENTITY);
        assert!((fitted.slope - 3.0).abs() < 0.15 && (fitted.offset + 1.0).abs() < 0.1, "{fitted:?}");
        assert_eq!(Calibration::fit(&[], truth), truth);
    }
}
