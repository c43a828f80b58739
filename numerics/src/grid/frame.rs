//! Flat coordinates around a point of the sphere.

use crate::grid::sphere::Point;

/// Two axes in the plane that touches the sphere at a point.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    origin: Point,
    axes: [Point; 2],
}

impl Frame {
    /// With axes of length 1, the second to the left of the first.
    pub fn at(origin: Point) -> Self {
        let away = match origin.0[2].abs() < 0.9 {
            true => Point([0.0, 0.0, 1.0]),
            false => Point([1.0, 0.0, 0.0]),
        };
        let first = away.cross(origin).unit();
        Self {
            origin,
            axes: [first, origin.cross(first)],
        }
    }

    /// With axes along which these points spread alike, by a root mean square of 1. Long and thin
    /// cells then look square.
    pub fn among(origin: Point, points: &[Point]) -> Self {
        let plain = Self::at(origin);
        let (mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0);
        for [x, y] in points.iter().map(|&point| plain.offset(point)) {
            (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
        }
        // Points in a line must not stretch the other axis without end.
        let least = 1e-8 * (xx + yy) + 1e-30;
        let (xx, count) = (xx + least, points.len() as f64);
        let across = yy + least - xy * xy / xx;
        let [first, second] = plain.axes;
        Self {
            origin,
            axes: [
                first * (count / xx).sqrt(),
                (second - first * (xy / xx)) * (count / across).sqrt(),
            ],
        }
    }

    /// Where a point lies, seen from straight above.
    #[inline]
    pub fn offset(&self, point: Point) -> [f64; 2] {
        self.axes.map(|axis| axis.dot(point - self.origin))
    }

    /// A number from -2 to 2 that rises anticlockwise with the direction to a point.
    pub fn direction(&self, point: Point) -> f64 {
        let [x, y] = self.offset(point);
        (1.0 - x / (x.abs() + y.abs())).copysign(y)
    }
}
