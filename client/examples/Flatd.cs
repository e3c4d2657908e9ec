// Measures a file or an array. As a program: Flatd.exe part.dat "trim=5&part=A17"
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
    public class Warning { public string code, message; }
    public class Result
    {
        public string id, detail;
        public Surface surface;
        public Fit fit;
        public Warning[] warnings;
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
        Console.WriteLine($"PV {result.surface.pv_nm} nm, RMS {result.surface.rms_nm} nm");
        foreach (var warning in result.warnings)
            Console.WriteLine($"warning: {warning.message}");
    }

    static int Main(string[] args)
    {
        try
        {
            var query = args.Length > 1 ? args[1] : "";
            Print(Measure(File.ReadAllBytes(args[0]), query).GetAwaiter().GetResult());
            return 0;
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
