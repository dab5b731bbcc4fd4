// Each row's two parts, on the scale of the link. inv_logit bounds how far a head can stretch the noise.
vector[N] stretch = exp(8 * inv_logit(0.5 * noise_spread * f[:, 2]) - 4);
vector[N] main_scale = noise_floor + sigma * stretch;
vector[N] second_scale = noise_floor + sigma * second_size * stretch .* exp(6 * inv_logit(second_spread * f[:, 3]) - 3);
vector[N] second_mu = mu + sigma * second_size * (second_shift + 4 * second_spread * f[:, 4]);
vector[N] second_weight = inv_logit(second_odds + 3 * second_spread * f[:, 5]);
