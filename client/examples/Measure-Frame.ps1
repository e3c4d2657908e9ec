<#
.SYNOPSIS
Measures a file, or a 2-D array indexed [row, column] with row 0 on top and NaN for no data.
.DESCRIPTION
It gives the result, and sets $LASTEXITCODE to 4 if the part fails, or to 5 if its verdict is undecided.
.EXAMPLE
$result = .\Measure-Frame.ps1 part.dat 'trim=5&part=A17'
.EXAMPLE
$result = .\Measure-Frame.ps1 $heights 'unit=nm'
#>
param([Parameter(Mandatory)] $Frame, [string] $Query)
$ErrorActionPreference = 'Stop'
Add-Type -AssemblyName System.Net.Http

if ($Frame -is [double[,]] -or $Frame -is [single[,]]) {
    $type = if ($Frame -is [double[,]]) { 'f64' } else { 'f32' }
    $Query = "width=$($Frame.GetLength(1))&height=$($Frame.GetLength(0))&dtype=$type&$Query"
    $body = [byte[]]::new([Buffer]::ByteLength($Frame))
    [Buffer]::BlockCopy($Frame, 0, $body, 0, $body.Length)
} elseif ($Frame -is [array]) {
    throw 'an array must be a [double[,]] or a [single[,]]'
} else {
    $body = [IO.File]::ReadAllBytes((Convert-Path -LiteralPath $Frame))
}

# Invoke-RestMethod differs between versions in how it treats proxies and the body of an error.
$url = if ($env:FLATD_URL) { $env:FLATD_URL } else { 'http://127.0.0.1:6328' }
$http = [Net.Http.HttpClient]::new([Net.Http.HttpClientHandler]@{ UseProxy = $false })
try {
    if ($env:FLATD_TOKEN) { $http.DefaultRequestHeaders.Add('Authorization', "Bearer $env:FLATD_TOKEN") }
    $content = [Net.Http.ByteArrayContent]::new($body)
    $reply = $http.PostAsync("$url/v1/measurements?$Query", $content).GetAwaiter().GetResult()
    $result = $reply.Content.ReadAsStringAsync().Result | ConvertFrom-Json
} finally {
    $http.Dispose()
}
if (-not $reply.IsSuccessStatusCode) { throw $result.detail }

# A result that was stored before there were three outcomes has only `pass`.
function Get-Outcome($judged) {
    if ($judged.outcome) { $judged.outcome } elseif ($judged.pass) { 'pass' } else { 'fail' }
}

$quantity = if ($result.input.quantity) { $result.input.quantity } else { 'surface' }
Write-Host "$quantity PV $($result.surface.pv_nm) nm, RMS $($result.surface.rms_nm) nm"
foreach ($warning in $result.warnings) {
    $kind = if ($warning.accepted) { 'accepted' } elseif ($warning.kind) { $warning.kind } else { 'warning' }
    Write-Warning "${kind}: $($warning.message)"
    if ($kind -eq 'doubt') { Write-Warning "  cure: $($warning.cure)" }
}
$result
if (-not $result.verdict) { exit 0 }

foreach ($line in $result.verdict.limits) {
    $value = if ($null -eq $line.value) { 'unknown' } else { $line.value }
    $near = if ($line.within_uncertainty) { "; within its uncertainty of $($line.uncertainty)" }
    Write-Host "$(Get-Outcome $line): $($line.figure) is $value, and must be $($line.relation) $($line.limit)$near"
}
$outcome = Get-Outcome $result.verdict
Write-Host "verdict: $($outcome.ToUpperInvariant())"
if ($outcome -eq 'pass') { exit 0 } elseif ($outcome -eq 'fail') { exit 4 } else { exit 5 }
