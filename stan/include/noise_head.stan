/** Each row's noise scale: sigma, stretched or shrunk by the network's second head. */
vector noise_head(vector output, real sigma, real spread, real smallest) {
  return smallest + sigma * exp(spread * output);
}
