// Each row's two parts, on the scale of the link, where the target has an sd of about 1. inv_logit keeps sizes
// below 2.5 and the offset within 4. Otherwise one unusual row could get a huge interval and a huge mean.
vector[N] log_size = log(sigma / 2.5) + noise_spread * f[:, 2];
vector[N] main_scale = noise_floor + 2.5 * inv_logit(log_size);
vector[N] second_scale = noise_floor + 2.5 * inv_logit(log_size + log(second_size) + 1.5 * second_spread * f[:, 3]);
vector[N] second_mu = mu + 8 * inv_logit(0.5 * sigma * second_size * (second_shift + 4 * second_spread * f[:, 4])) - 4;
vector[N] second_weight = inv_logit(second_odds + 3 * second_spread * f[:, 5]);
