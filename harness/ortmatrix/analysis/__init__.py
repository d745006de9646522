"""Raw samples become ratios, verdicts and findings. Nothing here is stored."""
