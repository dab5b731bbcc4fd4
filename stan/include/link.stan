// The rise of the link over each segment, and its value g at each knot.
vector[J - 1] rise = straight .* exp(power_basis * link_power + wave_basis * (link_scale * link_wave));
rise = rise / dot_product(gini_weight, rise) + fixed_rise;
vector[J] g = accumulate * rise + mean_score;
