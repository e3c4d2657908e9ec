// Measures a file or an array. As a program: Flatd.exe part.dat "trim=5&part=A17"
// It then exits with 4 if the part fails, and with 5 if its verdict is undecided.
using System;
using System.IO;
using System.Net.Http;
using System.Runtime.Serialization.Json;
using System.Threading.Tasks;

public static class Flatd
{
    // The names are the JSON's. Add any other field that you need.
    public class Surface { public double pv_nm, rms_nm; }
    public class Fit { public int[][] terms; public double[] coefficients_nm; }
    public class Input { public string quantity; }
    public class Warning { public string code, kind, message, cure; public bool accepted; }
    public class Judged
    {
        public bool pass;
        public string outcome;

        // A result that was stored before there were three outcomes has only `pass`.
        public string Outcome => outcome ?? (pass ? "pass" : "fail");
    }
    public class Limit : Judged
    {
        public string figure, relation;
        public double limit;
        public double? value, uncertainty;
        public bool within_uncertainty;
    }
    public class Verdict : Judged { public Limit[] limits; }
    public class Result
    {
        public string id, detail;
        public Input input;
        public Surface surface;
        public Fit fit;
        public Warning[] warnings;
        public Verdict verdict; // null if there were no limits

        public bool Passed => verdict != null && verdict.pass;
    }

    static readonly HttpClient http = new HttpClient(new HttpClientHandler { UseProxy = false });

    // heights[row, column], with row 0 on top and NaN for no data.
    public static Task<Result> Measure(double[,] heights, string query)
    {
        var body = new byte[Buffer.ByteLength(heights)];
        Buffer.BlockCopy(heights, 0, body, 0, body.Length);
        var shape = $"width={heights.GetLength(1)}&height={heights.GetLength(0)}&dtype=f64";
        return Measure(body, $"{shape}&{query}");
    }

    public static async Task<Result> Measure(byte[] file, string query)
    {
        var url = Environment.GetEnvironmentVariable("FLATD_URL") ?? "http://127.0.0.1:6328";
        var token = Environment.GetEnvironmentVariable("FLATD_TOKEN");
        var request = new HttpRequestMessage(HttpMethod.Post, $"{url}/v1/measurements?{query}");
        request.Content = new ByteArrayContent(file);
        if (!string.IsNullOrEmpty(token))
            request.Headers.Add("Authorization", $"Bearer {token}");
        using (var reply = await http.SendAsync(request).ConfigureAwait(false))
        {
            var json = await reply.Content.ReadAsStreamAsync().ConfigureAwait(false);
            var result = (Result)new DataContractJsonSerializer(typeof(Result)).ReadObject(json);
            if (!reply.IsSuccessStatusCode)
                throw new HttpRequestException(result.detail);
            return result;
        }
    }

    public static void Print(Result result)
    {
        var quantity = result.input.quantity ?? "surface";
        Console.WriteLine($"{quantity} PV {result.surface.pv_nm} nm, RMS {result.surface.rms_nm} nm");
        foreach (var warning in result.warnings)
        {
            var kind = warning.accepted ? "accepted" : warning.kind ?? "warning";
            Console.WriteLine($"{kind}: {warning.message}");
            if (kind == "doubt")
                Console.WriteLine($"  cure: {warning.cure}");
        }
        if (result.verdict == null)
            return;
        foreach (var line in result.verdict.limits)
        {
            var value = line.value?.ToString() ?? "unknown";
            var near = line.within_uncertainty ? $"; within its uncertainty of {line.uncertainty}" : "";
            Console.WriteLine($"{line.Outcome}: {line.figure} is {value}, and must be {line.relation} {line.limit}{near}");
        }
        Console.WriteLine($"verdict: {result.verdict.Outcome.ToUpperInvariant()}");
    }

    public static int ExitStatus(Result result) =>
        result.verdict == null || result.Passed ? 0 : result.verdict.Outcome == "fail" ? 4 : 5;

    static int Main(string[] args)
    {
        try
        {
            var query = args.Length > 1 ? args[1] : "";
            var result = Measure(File.ReadAllBytes(args[0]), query).GetAwaiter().GetResult();
            Print(result);
            return ExitStatus(result);
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
