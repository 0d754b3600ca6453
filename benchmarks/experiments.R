# R's nlme on the two studies of experiments.py, as a CSV table.
library(nlme)

report <- function(study, fit) {
  seconds <- min(replicate(3, system.time(fit())[["user.self"]]))
  model <- fit()
  spreads <- head(as.numeric(VarCorr(model)[, "StdDev"]), -1)
  cells <- c(
    sprintf("%.3f +- %.3f", fixef(model), sqrt(diag(vcov(model)))),
    sprintf("%.3f", c(spreads, model$sigma)),
    sprintf("%.2f", c(logLik(model), seconds))
  )
  cat(study, cells, sep = ",")
  cat("\n")
}

report("Theoph", function() nlme(
  conc ~ SSfol(Dose, Time, lKe, lKa, lCl), Theoph,
  fixed = lKe + lKa + lCl ~ 1, random = pdDiag(lKa + lCl ~ 1), start = c(-2.4, 0.45, -3.2)
))
report("Phenobarb", function() nlme(
  conc ~ phenoModel(Subject, time, dose, lCl, lV), Phenobarb,
  fixed = lCl + lV ~ 1, random = pdDiag(lCl + lV ~ 1), start = c(-5, 0),
  na.action = NULL, naPattern = ~ !is.na(conc)
))
